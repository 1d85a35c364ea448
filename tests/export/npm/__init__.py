"""The npm package, from its tarball, installed outside the checkout."""
