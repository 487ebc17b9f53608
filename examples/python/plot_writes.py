"""
Plots what each program wrote, over time and by size of write.

    sudo probelet record -e writes -- make
    sudo python3 plot_writes.py perf.data writes.png
"""
import sys

import matplotlib.pyplot
import numpy

import probelet

recording, picture = sys.argv[1:]
writes = probelet.open(recording).to_pandas("big_write")
if writes.empty:
    sys.exit(f"{recording} holds no write")
writes["seconds"] = (writes["time"] - writes["time"].min()) / 1e9
busiest = writes.groupby("comm")["count"].sum().nlargest(5)
print(busiest.to_string())

figure, (over_time, by_size) = matplotlib.pyplot.subplots(1, 2, figsize=(11, 4), layout="constrained")
powers_of_two = 2 ** numpy.arange(int(writes["count"].max()).bit_length() + 1.0)
for comm in busiest.index:
    own = writes[writes["comm"] == comm]
    over_time.step(own["seconds"], own["count"].cumsum() / 2**20, where="post", label=comm.replace("$", r"\$"))
    by_size.hist(own["count"], powers_of_two, alpha=0.6)
over_time.set(xlabel="seconds", ylabel="MiB written")
over_time.legend()
by_size.set(xlabel="bytes in one write", ylabel="writes", xscale="log", yscale="log")
figure.savefig(picture)
