"""Scripts as they were written for perf: bare, with its headers, and with declarations of their own."""
import re
import struct

import pytest

BARE = """
    struct bpf_map_def SEC("maps") channel = {
        .type = BPF_MAP_TYPE_PERF_EVENT_ARRAY,
        .key_size = sizeof(int),
        .value_size = sizeof(u32),
        .max_entries = __NR_CPUS__,
    };

    SEC("on_write=sys_write count")
    int on_write(void *ctx, int err, long count)
    {
        u32 words[3] = { 0xfeed, count, get_current_pid_tgid() == bpf_get_current_pid_tgid() };

        perf_event_output(ctx, &channel, get_smp_processor_id(), words, sizeof(words));
        return count == 5;
    }
    char _license[] SEC("license") = "GPL";
"""

SELF_CONTAINED = """
    #define SEC(name) __attribute__((section(name), used))
    enum bpf_map_type { BPF_MAP_TYPE_ARRAY = 2 };
    struct bpf_map_def { unsigned int type, key_size, value_size, max_entries; };
    static void *(*bpf_map_lookup_elem)(struct bpf_map_def *, void *) = (void *)1;

    struct bpf_map_def SEC("maps") wanted = { BPF_MAP_TYPE_ARRAY, sizeof(int), 1, 8 };

    SEC("sized=sys_write count")
    int sized(void *ctx, int err, int count)
    {
        char *is_wanted = bpf_map_lookup_elem(&wanted, &count);

        return is_wanted && *is_wanted;
    }
    char _license[] SEC("license") = "GPL";
    int _version SEC("version") = LINUX_VERSION_CODE;
"""

WITH_HEADERS = """
    #include <stdio.h>
    #include <unistd.h>
    #include <pid_filter.h>
    #include <linux/limits.h>
    #include <linux/socket.h>

    pid_filter(greeted);

    struct write_args { u64 common; long number, fd, buffer, count; };

    int syscall_enter(write)(struct write_args *args)
    {
        if (!pid_filter__has(&greeted, getpid()))
            puts("sixteen bytes!!");
        pid_filter__add(&greeted, getpid());
        return args->count == 7;
    }

    int probe(sys_nanosleep, rqtp->tv_nsec)(void *ctx, int err, long nanoseconds)
    {
        return !err;
    }

    license(GPL);
"""


def payloads(text):
    """The bytes of each "BPF output:" block that perf script, or probelet's, printed."""
    return [bytes.fromhex("".join(re.findall(r"[0-9a-f]{4}: ((?:[0-9a-f]{2} ){1,8})", block)))
            for block in text.split("BPF output:")[1:]]


def test_a_script_without_includes_records_what_stock_perf_shows(machine, host, compiled):
    machine.probelet("record", "-e", "bpf-output/no-inherit,name=evt/",
                     "-e", f"{compiled(BARE)}/map:channel.event=evt/", "kernel_calls")
    for tool in "perf", "probelet":
        text = host.run(tool, "script", "-i", "perf.data").stdout
        assert payloads(text) == [struct.pack("3I", 0xfeed, count, 1) for count in (3, 5, 7)]
        assert re.findall(r"perf_bpf_probe:on_write:.* count=(\d+)", text) == ["5"]


def test_a_script_with_its_own_declarations_clashes_with_none_of_ours(host, script):
    output = host.json("run", f"{script(SELF_CONTAINED)}/maps.wanted.value[0...3,7]=1/", "--", "kernel_calls")
    assert [fields["count"] for fields in output.fields("perf_bpf_probe:sized")] == [3, 7]
    assert output.stderr == ""


def test_perfs_headers(host, script):
    host.probelet("record", "-e", script(WITH_HEADERS), "kernel_calls")
    text = host.run("perf", "script", "-i", "perf.data").stdout
    assert [payload[:16] for payload in payloads(text)] == [b"sixteen bytes!!\0"] and "__bpf_stdout__" in text
    output = host.json("script", "-i", "perf.data")
    assert [fields["count"] for fields in output.fields("syscalls:sys_enter_write")] == [7]
    assert [fields["tv_nsec"] for fields in output.fields("perf_bpf_probe:sys_nanosleep")] == [1234567]


def test_helper_23_is_explained(host, script):
    source = BARE.replace("perf_event_output(", "((int (*)(void *, void *, int, void *, long))23)(")
    result = host.probelet("run", script(source), "--", "true", check=False)
    assert result.status == 1 and re.search(r"\b23\b.*perf_event_output.*\b25\b", result.stderr, re.DOTALL)


def test_the_mailing_lists_record_command_runs_as_it_stands(guest, host, shared):
    (guest.folder / "test_bpf_output.c").symlink_to(shared / "compat/test_bpf_output.c")
    guest.sh("probelet record -g -e evt=bpf-output/no-inherit/ "
             "-e ./test_bpf_output.c/maps.map_channel.event=evt/ -a ls")
    text = host.run("perf", "script", "-i", "perf.data", "--comms", "ls", "--ns").stdout
    (cpu, time), = re.findall(r"^ls +\d+ \[(\d+)\] +([\d.]+): +1 +evt=bpf-output/no-inherit/:", text, re.MULTILINE)
    payload, = payloads(text)
    ktime, payload_cpu = struct.unpack("<Qi", payload)
    assert payload_cpu == int(cpu) and 0 < ktime <= int(time.replace(".", ""))
    assert "probelet" not in host.run("perf", "script", "-i", "perf.data", "-F", "comm").stdout

    host.probelet("data", "convert", "--to-ctf", "./out.ctf")
    words = ", ".join(f"[{i}] = 0x{word:X}" for i, word in enumerate(struct.unpack("3I", payload)))
    assert f"raw_len = 3, raw_data = [ {words} ]" in host.run("babeltrace", "./out.ctf").stdout


@pytest.mark.parametrize("guest", ["6.1"], indirect=True)
def test_the_mailing_lists_trace_script_fires_at_both_ends_of_a_sleep(guest, compiled, shared):
    result = guest.probelet("trace", "-a", "--ev", "bpf-output/no-inherit,name=evt/", "--ev",
                            f"{compiled(shared / 'compat/test_bpf_trace.c')}/map:channel.event=evt/", "kernel_calls")
    words = re.findall(r"Raise a BPF event!|func_begin|func_end", result.stdout)
    assert words == ["Raise a BPF event!", "func_begin", "Raise a BPF event!", "func_end"] * 2
