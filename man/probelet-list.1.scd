# DESCRIPTION

Shows what can be probed: built-in scripts, tracepoints with their fields,
kernel functions with their prototypes, and a binary's functions and USDT
probes.

# EXAMPLES

```
probelet list 'sched:*'
probelet list 'vfs_*'
```

# SEE ALSO

*probelet*(1), *probelet-new*(1), *probelet-doctor*(1)
