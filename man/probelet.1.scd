# DESCRIPTION

probelet compiles a short C script to BPF, attaches it to system calls,
tracepoints, kernel functions or user functions, and delivers its events with
their field names: live, in a perf.data file that stock perf opens, in CTF, on a
timeline, or in Python. It also samples, and traces system calls.

Each command has a page of its own, such as *probelet-run*(1). The script
language is described in _share/doc/probelet/scripts.md_ under the installation's
prefix, beside a tutorial and the other documents.

# TARGETS

A command after *--*, or *-p* _PID_, means that process and all its descendants.
*-a*, or no target, means everything but probelet itself. Tracing needs root, or
CAP\_BPF and CAP\_PERFMON. Reading a recording needs no privileges.

# EXIT STATUS

That of the traced command; 2 for a usage error; 1 for any other failure. Data
goes to standard output, and messages to standard error.

# FILES

_$XDG\_CACHE\_HOME/probelet_
	Compiled scripts. It can be deleted at any time.

_~/.perfconfig_
	*clang-path* and *clang-opt* are read from its *[llvm]* section.

# EXAMPLES

```
probelet run opens -- make
probelet record -e writes -p 1234 --timeout 10 && probelet script
probelet trace -e %file ls
```

# SEE ALSO

*perf*(1), *strace*(1), *bpftrace*(8)
