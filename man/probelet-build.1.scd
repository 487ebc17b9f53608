# DESCRIPTION

Compiles a script to an object that runs where there is no clang, also on
other kernels and with later releases of probelet.

# EXAMPLES

```
probelet build mine.c -o mine.o
probelet run mine.o -- make
```

# SEE ALSO

*probelet*(1), *probelet-run*(1)
