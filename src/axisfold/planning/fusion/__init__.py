"""From a traced graph to kernels: which nodes share one, and what passes between them."""
