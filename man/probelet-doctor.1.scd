# DESCRIPTION

Says what works on this machine, and how to get what does not. For each kind of
probe and event it starts a process, traces it as a run would, and says _yes_
only when the events arrive. It traces no other process, and changes no setting.

The exit status is 1 when scripts cannot run.

# EXAMPLES

```
sudo probelet doctor
```

# SEE ALSO

*probelet*(1), *probelet-list*(1)
