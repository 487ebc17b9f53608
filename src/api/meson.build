# The shared library and what is installed with it.
