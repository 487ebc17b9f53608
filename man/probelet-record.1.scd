# DESCRIPTION

Writes the events of scripts, tracepoints and sampling to one perf.data file,
which stock perf also reads. Events are spelt as in *perf-record*(1). With
no *-e* it samples cycles, or cpu-clock where there is no PMU. An older file
of the same name is kept as _FILE.old_.

The events *uprobe:*_FILE_:_PLACE_, *uretprobe:*_FILE_:_FUNCTION_,
*usdt:*_FILE_:_PROVIDER_:_NAME_, *kprobe:*_FUNCTION_ and *kretprobe:*_FUNCTION_
need no script. Their fields are the function's parameters or its result, with
the program's own types. A user probe that is hit so often that it slows the
program by half gets a note that names it.

With *--wall*, the recording accounts for each target thread's whole life:
running, waiting for a CPU, and blocked, with the stack, the reason and the
waker of each wait. *probelet-report*(1) shows it.

With *--flight*, only the newest events are kept, in memory, until a script
calls *snapshot*() or SIGUSR2 arrives.

# EXAMPLES

```
probelet record -e writes -e sched:sched_switch -- make
probelet record -e uprobe:./server:handle_request --filter 'req.client.port == 8080' -- ./server
probelet record --wall -- make -j2
probelet record -g -F 999 -p 1234 --timeout 10
probelet record -e page-faults -c 1 -d --filter 'addr > 0x7f0000000000' -- ./server
```

# SEE ALSO

*probelet*(1), *probelet-script*(1), *probelet-report*(1), *probelet-convert*(1), *probelet-repair*(1)
