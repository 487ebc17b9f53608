# DESCRIPTION

Prints the source of a built-in script, as a start for one's own.

# EXAMPLES

```
probelet new opens >mine.c
probelet run mine.c -- make
```

# SEE ALSO

*probelet*(1), *probelet-run*(1), *probelet-list*(1)
