"""The layer norms and RMS norms that an exporter wrote out as arithmetic, in any format."""
