# DESCRIPTION

_SCRIPT_ is a _.c_ file, a _.o_ file, or the name of a built-in script. Its
events are printed in time order as they happen, and its maps when the run
ends. An event that had to be dropped is counted and reported. With a script,
*--help* lists that script's parameters.

A program for libbpf needs no loader. *--help* also lists its programs and
maps, and the terms that choose, place, size and display them.

In place of _SCRIPT_, *-e* gives its text, and *-* reads it from standard input.

A built-in script is compiled already, and needs no clang. With *--clang-path*
or *--clang-opt* it is compiled again from its source.

A user probe that is hit so often that it slows the program by half gets a
note that names it.

# EXAMPLES

```
probelet run writes --min-count 4096 -- make
probelet run syscall_time --live -p 1234 --timeout 10
probelet run mine.c --format json -a
```

# SEE ALSO

*probelet*(1), *probelet-new*(1), *probelet-record*(1)
