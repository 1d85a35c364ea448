"""From a recipe to work on a device's queue."""
