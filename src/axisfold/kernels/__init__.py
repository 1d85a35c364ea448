"""How the work is spread: loads, the loop, the thread combine and stores."""
