# DESCRIPTION

Prints each system call with its decoded arguments, result and duration. Calls
are selected in the kernel, and the program is never stopped. Scripts and
tracepoints given with *-e* print between the calls, in time order. *trace
record* saves a run, with the file options of *probelet-record*(1), and *-i*
prints it again.

Text shows the main members of a large struct, and leaves out the arguments that
an operation ignores. *--format json* has all the members, under "decoded". *-y*
adds the path behind each descriptor, or a socket's protocol and both its ends.

*--calls* adds the calls of a file's functions, or of the kernel's, as a tree for
each thread, with their arguments, results and durations. *--depth* bounds the
trees, *--duration* keeps those whose outermost call was slow, and *-s* counts
the calls in the kernel.

# EXAMPLES

```
probelet trace -e 'open*,close' -y ls
probelet trace --failure -p 1234 --timeout 10
probelet trace -s make
probelet trace -a --calls vfs_fsync_range --duration 10 --no-syscalls
```

# SEE ALSO

*probelet*(1), *probelet-run*(1), *probelet-record*(1)
