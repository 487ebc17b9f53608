# DESCRIPTION

Prints each system call with its decoded arguments, result and duration. Calls
are selected in the kernel, and the program is never stopped. Scripts and
tracepoints given with *-e* print between the calls, in time order. *trace
record* saves a run, with the file options of *probelet-record*(1), and *-i*
prints it again.

# EXAMPLES

```
probelet trace -e 'open*,close' -y ls
probelet trace --failure -p 1234 --timeout 10
probelet trace -s make
```

# SEE ALSO

*probelet*(1), *probelet-run*(1), *probelet-record*(1)
