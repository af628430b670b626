"""A typed vector IR, the CPUs it targets, and the JIT with its cache. Knows no operators."""
