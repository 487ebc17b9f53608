# DESCRIPTION

Shows what can be probed: built-in scripts, tracepoints with their fields,
kernel functions with their prototypes, and a binary's functions and USDT
probes. Where the binary has DWARF, a function's name is followed by its
parameters and its result.

The pattern *'struct* _NAME_*'* shows a type's members, each after its offset
in bytes. The type is the kernel's, or with *-x* the binary's. _NAME_ may be a
glob, and also finds a union, a class or a typedef.

# EXAMPLES

```
probelet list 'sched:*'
probelet list 'vfs_*'
probelet list 'struct path'
```

# SEE ALSO

*probelet*(1), *probelet-new*(1), *probelet-doctor*(1)
