# DESCRIPTION

Tries each feature on this machine, and says how to get those that do not work.

# EXAMPLES

```
sudo probelet doctor
```

# SEE ALSO

*probelet*(1), *probelet-list*(1)
