# DESCRIPTION

Prints a recording made by probelet or by perf. For a script's events, the
lines are those that *probelet run* would have printed. A cut or damaged
file gives every whole record, and a message with the offset.

# EXAMPLES

```
probelet script
probelet script -i old.data --format json --filter 'pid == 1234'
```

# SEE ALSO

*probelet*(1), *probelet-record*(1), *probelet-convert*(1)
