"""Programs that JAX, Triton, CIRCT's bindings and Flang make from the sources here."""
