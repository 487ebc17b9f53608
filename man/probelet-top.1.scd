# DESCRIPTION

Samples the target, and shows where the samples of each interval fell. In a
terminal the table is redrawn in place, and *q* ends the run. Otherwise the
tables follow each other. At the end, one more table covers the whole run.

Without a command or a target option, every process is sampled.

# EXAMPLES

```
probelet top -- make
probelet top --children --sort symbol -p 1234 --timeout 10
```

# SEE ALSO

*probelet*(1), *probelet-record*(1), *probelet-report*(1)
