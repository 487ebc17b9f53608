"""Scripts without declarations: args, timed probes, show(), the _by() calls, and what tools need around them."""
import fnmatch
import math
import re

import pytest

from rig import ROOT

# Each pair of arguments is one getpriority() call, with any word that is no number as a string.
# With none, it recurses.
CALLER = r"""
    #include <stdlib.h>
    #include <sys/syscall.h>
    #include <unistd.h>
    static long value(char *word)
    {
        char *end;
        long number = strtol(word, &end, 0);

        return *end || !*word ? (long)word : number;
    }
    __attribute__((noipa)) long nest(long depth, long tag)
    {
        volatile long result = depth ? nest(depth - 1, tag + 1) + 1 : usleep(20000);

        return result;
    }
    int main(int count, char **words)
    {
        for (int i = 1; i + 1 < count; i += 2)
            syscall(SYS_getpriority, value(words[i]), value(words[i + 1]));
        return count == 1 && nest(20, 100) != 20;
    }
"""


@pytest.fixture
def ask(host):
    """Runs script text on the calls that @words stand for."""
    (host.folder / "caller.c").write_text(CALLER)
    host.run("cc", "-O2", "caller.c", "-o", "caller")
    return lambda text, *words: host.json("run", "-e", text, "--", "./caller", *words)


def fields(output):
    return [event["fields"] for event in output.events]


def printed(output):
    return [event["text"] for event in fields(output)]


def rows(output, name):
    return [(row["key"], row["value"]) for row in output.maps[name]["entries"]]


def test_show_names_its_fields_and_reaches_perf_ctf_and_python(host):
    text = """SYSCALL_EXIT(mkdirat) {
        show(args->pathname, args->mode, args->result, current_comm(), current_probe(), args->mode - args->result,
             (as_signal)(args->mode / 64 + 2));
    }"""
    host.probelet("record", "-e", text, "--", "/usr/bin/python3", "-c",
                  "import os; os.mkdir('new', 0o700, dir_fd=os.open('.', 0))")
    event, = host.json("script").events
    assert event["event"] == "script:mkdirat"
    assert event["fields"] == {"pathname": "new", "mode": 0o700, "result": 0, "comm": "python3", "probe": "mkdirat",
                               "value": 0o700, "mode_2": "SIGKILL"}
    assert re.search(r'pathname="?new"? mode=448 result=0', host.run("perf", "script", "-i", "perf.data").stdout)
    host.probelet("convert", "--to-ctf", "ctf")
    assert 'pathname = "new", mode = 448' in host.run("babeltrace2", "ctf").stdout
    shown = host.run("/usr/bin/python3", "-c",
                     "import probelet; print(*(e.pathname for e in probelet.open('perf.data')))",
                     env={"PYTHONPATH": ROOT / "python"})
    assert shown.stdout == "new\n"


def test_the_by_calls_make_their_own_maps(ask):
    output = ask("""SYSCALL_ENTER(getpriority, const char *word, long number) {
        count_by(); count_by(word); sum_by(number, word, current_comm()); stats_by(number);
        hist_by(number, number > 0);
    }""", "a", 5, "b", -3, "a", 6, 1, 7, "x" * 300, 0)
    cut = "x" * 252 + "..."
    assert output.maps["count"]["value"] == 5
    assert rows(output, "count_by_word") == [("a", 2), ("b", 1), (cut, 1)]
    assert rows(output, "sum_number_by_word_comm") == [({"word": "a", "comm": "caller"}, 11),
                                                       ({"word": "b", "comm": "caller"}, -3)]
    assert output.maps["stats_number"].items() >= {"count": 5, "sum": 15, "min": -3, "max": 7}.items()
    assert output.maps["hist_number_by_number"]["entries"][0] == {
        "key": 1, "buckets": [{"min": 4, "max": 7, "count": 3}]}
    assert [(item["kind"], item["count"]) for item in output.summary["statistics"]] == [("unreadable_keys", 1)] * 2


@pytest.mark.parametrize("probe", [
    'SYSCALL_ENTER("getpriority, getprio*")', 'SYSCALL_TIME("*etpriority, getprio*")',
    'KPROBE("sys_getpriority, sys_getpriority")',
    'TRACEPOINT(syscalls, "sys_enter_getprio*, *_enter_getpriority")', 'UPROBE("./caller", "main, mai*")',
    'UPROBE_TIME("./caller", "mai*, main")', 'RAW_TRACEPOINT("sched_process_exit, sched_process_exit")'])
def test_names_of_a_list_that_overlap_run_the_body_once(ask, probe):
    assert ask(probe + " { count_by(); }", 0, 0).maps["count"]["value"] == 1


def test_a_sample_in_user_code_has_no_kernel_stack(host):
    output = host.json("run", "-e", "PROFILE(999) { count_by(kernel_stack()); }", "--",
                       "sh", "-c", "i=0; while [ $i -lt 100000 ]; do i=$((i + 1)); done")
    stacks = [key for key, _ in rows(output, "count_by_kernel_stack")]
    assert [] in stacks
    assert all(int(frame["ip"], 16) >> 63 for stack in stacks for frame in stack)


def test_the_exit_of_execve_says_that_its_arguments_are_gone(host):
    output = host.json("run", "-e", "SYSCALL_EXIT(execve) { show(args->arg0); }", "--", "sh", "-c", "exec /bin/true")
    assert "read them in SYSCALL_ENTER" in output.stderr


def test_a_struct_can_be_made_in_place(ask):
    output = ask("""struct pair { int first, second; };
        SYSCALL_ENTER(getpriority) { count_by(((struct pair){ args->which, args->who })); }""", 1, 2, 1, 2)
    (name, _), = output.maps.items()
    assert rows(output, name) == [({"first": 1, "second": 2}, 2)]


def test_a_stack_is_a_key_like_any_other(ask):
    output = ask("SYSCALL_ENTER(getpriority) { count_by(user_stack()); }", 1, 1, 2, 2)
    (key, count), = rows(output, "count_by_user_stack")
    assert count == 2 and [frame["symbol"] for frame in key][:2] == ["syscall", "main"]


def test_a_timed_call_has_its_own_arguments_at_any_depth(ask):
    events = fields(ask("""UPROBE_TIME("./caller", nest, long depth) {
        show(depth, args->arg1, args->result, args->took);
    }"""))
    assert [(event["depth"], event["arg1"], event["result"]) for event in events] == [
        (n, 120 - n, n) for n in range(21)]
    times = [event["took"] for event in events]
    assert times == sorted(times) and times[0] >= 20_000_000


def test_a_duration_has_its_unit_until_it_is_divided(host):
    text = """HIST(declared); SYSCALL_TIME(clock_nanosleep) {
        show(args->took, args->took / 1000, args->flags); hist_by(args->took); hist_add(declared, args->took);
        stats_by(args->took); stats_by(args->took / 1000);
    }"""
    shown = host.probelet("run", "-e", text, "--", "sleep", 0.3).stdout
    assert re.search(r"took=[\d.]+m?s took_2=\d+ flags=0x0\n", shown)
    assert len(re.findall(r"\n  [\d.]+m?s\.\.[\d.]+m?s +1 \|", shown)) == 2
    assert re.search(r"stats_took:\n.*\n +1( +[\d.]+m?s){4}\n\nstats_took_2:\n.*\n +1( +\d+){4}\n", shown)


def test_kernel_functions_have_named_arguments(guest, compiled):
    compiled("""
        KPROBE_TIME(vfs_write) {
            if (args->count == 77)
                show(args->count, args->result, args->took > 0, BPF_CORE_READ(args->file, f_inode, i_rdev));
        }
        KPROBE("vfs_wri*e, vfs_read") { if (args->arg2 == 77) show(current_probe()); }
        OPTIONAL KPROBE(no_such_function) { show(args->anything); }
        RAW_TRACEPOINT(sched_process_exit) { show(BPF_CORE_READ(args->p, exit_code)); }
    """)
    output = guest.json("run", "test.o", "--", *"dd if=/dev/zero of=/dev/null bs=77 count=1 status=none".split())
    assert fields(output) == [{"probe": "vfs_read"}, {"probe": "vfs_write"},
                              {"count": 77, "result": 77, "took": 1, "i_rdev": 1 << 20 | 3}, {"exit_code": 0}]


def test_older_kernels_take_all_of_it(guest, compiled):
    compiled("""HASH(_seen, char[16], long, 8); COUNTS(calls);
        SYSCALL_TIME("wri*") {
            if (!glob_match(current_comm(), "[a-e]?") || strcmp(current_probe(), "write")) return;
            print("%.*s %d", (int)args->arg2, (char *)args->arg1, map_get(_seen, current_comm()) / -2);
            map_put(_seen, current_comm(), args->result);
            count_add(calls, 1); fine_hist_by(args->result, current_comm());
        }
        PROFILE(99) { count_by(kernel_stack()); }
        END() { print("%d", count_take(calls)); map_clear(_seen); print("%d", map_has(_seen, "dd")); }""")
    output = guest.json("run", "test.o", "--", "sh", "-c",
                        "printf abcdef >in; dd if=in of=/dev/null bs=4 status=none")
    assert printed(output) == ["abcd 0", "ef -2", "2", "0"]
    assert output.maps["hist_result_by_comm"]["entries"] == [
        {"key": "dd", "buckets": [{"min": 2, "max": 2, "count": 1}, {"min": 4, "max": 4, "count": 1}]}]


def test_globs_and_lists_share_a_body(host):
    output = host.json("run", "-e", """
        TRACEPOINT(sched, "sched_process_e*") { count_by(current_probe(), args->pid == current_pid()); }
        SYSCALL_ENTER("k?ll, exit_group") { count_by(current_probe()); }
    """, "--", "sh", "-c", "kill -0 $$; kill -0 $$; /bin/true; :")
    assert rows(output, "count_by_probe") == [("exit_group", 2), ("kill", 2)]
    assert [(key["probe"], count) for key, count in rows(output, "count_by_probe_value")] == [
        ("sched:sched_process_exec", 2), ("sched:sched_process_exit", 2)]


@pytest.mark.parametrize("probe", ["UPROBE", "UPROBE_TIME"])
@pytest.mark.parametrize("functions", ["main, nest", "[mn][ae][is]?"])
def test_user_functions_of_a_list_or_a_glob_have_their_names(ask, probe, functions):
    output = ask(f'{probe}("./caller", "{functions}") {{ count_by(current_probe()); }}')
    assert rows(output, "count_by_probe") == [("nest", 21), ("main", 1)]


def test_functions_whose_addresses_end_alike_keep_their_names(machine, host):
    (host.folder / "far.c").write_text("""
        #define FAR __attribute__((noipa, aligned(1 << 22)))
        FAR void far_one(void) {}
        FAR void far_two(void) {}
        int main(void) { far_one(); far_two(); far_two(); }""")
    host.run("cc", "-O2", "-no-pie", "far.c", "-o", "far")
    host.probelet("build", "-e", 'UPROBE_TIME("./far", "far_*") { show(current_probe()); }')
    assert [event["probe"] for event in fields(machine.json("run", "script.o", "--", "./far"))] == [
        "far_one", "far_two", "far_two"]


def test_a_helper_function_knows_its_probe(guest, compiled):
    compiled("""static __always_inline void note(u64 size) { if (size == 77) show(current_probe()); }
        KPROBE("vfs_wri*e") { note(args->arg2); } SYSCALL_ENTER(read) { note(args->count); }""")
    output = guest.json("run", "test.o", "--", *"dd if=/dev/zero of=/dev/null bs=77 count=1 status=none".split())
    assert fields(output) == [{"probe": "read"}, {"probe": "vfs_write"}]


def test_system_calls_share_a_name_at_different_positions(machine, compiled):
    compiled("""
        SYSCALL_ENTER("kill, tgkill") { show(current_probe(), args->sig); }
        SYSCALL_EXIT("*kill") { show(args->sig, args->result); }
        SYSCALL_TIME("*kill") { show(args->sig, args->arg0 == current_pid()); }""")
    output = machine.json("run", "test.o", "--", "signals_and_words")
    assert fields(output) == [{"probe": "kill", "sig": "SIGCONT"}, {"sig": "SIGCONT", "value": 1},
                              {"sig": "SIGCONT", "result": 0}, {"probe": "tgkill", "sig": "SIGURG"},
                              {"sig": "SIGURG", "value": 1}, {"sig": "SIGURG", "result": 0}]


@pytest.mark.parametrize("program", ["signals_and_words", "signals_and_words_32"])
def test_a_list_of_strings_is_shown_as_words(machine, compiled, program):
    compiled('SYSCALL_ENTER("execve*") { show(args->argv); count_by(args->argv); }')
    output = machine.json("run", "test.o", "--", program, "one", "", "two words", "x" * 5000)
    long = "one  two words " + "x" * 5000
    assert [event["argv"] for event in fields(output)] == [long[:4092] + "...", "a b", "", "", "(unreadable)"]
    assert dict(rows(output, "count_by_argv")) == {long[:252] + "...": 1, "a b": 1, "": 2}


def test_bytes_are_kept_up_to_their_length(machine, compiled):
    compiled("""SYSCALL_ENTER(write) {
        show(bytes_at(args->buf, args->count), bytes_at(args->buf, -args->fd), bytes_at(1, 1));
    }""")
    (machine.folder / "in").write_bytes(b"a\0b" * 1667)
    output = machine.json("run", "test.o", "--", *"dd if=in of=/dev/null bs=4998 status=none".split())
    assert [list(event.values()) for event in fields(output)] == [
        [list(b"a\0b" * 1667)[:4096], [], []], [list(b"a\0b"), [], []]]
    assert [(item["kind"], item["count"]) for item in output.summary["statistics"]] == [("unreadable_values", 2)]


def test_a_kernel_variable_has_an_address(guest, compiled):
    compiled("""extern const void linux_banner __ksym;
        BEGIN() { show((char *)&linux_banner); }""")
    assert fields(guest.json("run", "test.o", "--", "true")) == [
        {"linux_banner": guest.run("cat", "/proc/version").stdout}]


@pytest.mark.parametrize("name", ["pipe", "pipe.c"])
def test_a_named_pipe_is_a_script(host, name):
    assert host.sh(f"""mkfifo {name}; echo 'BEGIN() {{ print("piped"); }}' >{name} &
        probelet run {name} -- true""").lines == ["piped"]


@pytest.mark.parametrize("size, kept", [("", 512), (", 4096", 600)])
def test_a_fine_histogram_has_the_keys_that_it_asks_for(ask, size, kept):
    output = ask(f"FINE_HIST(fine, int{size}); SYSCALL_ENTER(getpriority, int key) {{ hist_add(fine, key, 1); }}",
                 *(word for key in range(600) for word in (key, 0)))
    assert len(output.maps["fine"]["entries"]) == kept


def test_an_optional_probe_may_be_missing(host):
    optional = """OPTIONAL TRACEPOINT(no, such) { show(args->field); }
                  OPTIONAL SYSCALL_TIME(nothing) { show(args->fd); }
                  OPTIONAL UPROBE("libc", no_such) {} OPTIONAL RAW_TRACEPOINT(no_such) {}"""
    result = host.probelet("run", "-e",
                           optional + 'OPTIONAL SYSCALL_ENTER(exit_group) { print("here"); }', "--", "true")
    assert result.lines == ["here"] and result.stderr.count("going on without the optional probe") == 4
    assert "none of its probes" in host.sh(f"! probelet run -e '{optional}' -- true 2>&1").stdout


def test_a_type_that_says_how_it_reads_is_a_key_by_itself(host):
    keys = {"ip": ("ip_address(2, loopback)", "127.0.0.1"), "ipv4": ("*(u32 *)loopback", "127.0.0.1"),
            "ipv6": ("(u8[16]){ [15] = 1 }", "::1"), "port": ("0x5000", 80), "signal": ("9", "SIGKILL")}
    maps = "".join(f"COUNTS(n_{name}, as_{name}); STATS(s_{name}, as_{name}); HIST(h_{name}, as_{name});"
                   for name in keys)
    body = "".join(f"count_add(n_{name}, ({key}), 7); stats_add(s_{name}, ({key}), 1); hist_add(h_{name}, ({key}), 1);"
                   f'print("%d", count_get(n_{name}, ({key})));' for name, (key, _) in keys.items())
    output = host.json("run", "-e", maps + "BEGIN() { _Alignas(4) u8 loopback[] = { 127, 0, 0, 1 };" + body + "}",
                       "--", "true")
    assert printed(output) == ["7"] * len(keys) and output.stderr == ""
    assert {name: [row["key"] for row in table["entries"]] for name, table in output.maps.items()} == {
        f"{kind}_{name}": [shown] for kind in "nsh" for name, (_, shown) in keys.items()}


def test_begin_and_end_run_once_around_the_rest(ask):
    assert printed(ask("""COUNTS(calls); END() { print("end %d", count_get(calls)); }
        SYSCALL_ENTER(getpriority) { count_add(calls, 1); print("call"); } BEGIN() { print("begin"); }
    """, 1, 1, 1, 1)) == ["begin", "call", "call", "end 2"]


def test_profile_hits_only_the_target(host):
    spin = "import time\nwhile time.process_time() < 0.4: pass"
    output = host.json("run", "-e", "PROFILE(499) { count_by(current_comm()); }", "--", "/usr/bin/python3", "-c", spin)
    (name, count), = rows(output, "count_by_comm")
    assert name == "python3" and count > 20


def test_strings_compare_as_in_c_and_match_as_in_the_shell(ask):
    texts = ["", "a", "abc", "abd", "a.conf", "]", "aXbXc", "é", "x" * 3000 + "y"]
    patterns = ["", "*", "abc", "a*", "*c", "a?c", "*.conf", "a*b*c", "[a-c]b[!c]", "[]]", "*[yz]", "x" * 3000 + "z"]
    pairs = [(text, pattern) for text in texts for pattern in patterns]
    output = ask("""SYSCALL_ENTER(getpriority, char *a, char *b) {
        int order = strcmp(a, b);
        print("%d %d %d %d", (order > 0) - (order < 0), !strncmp(a, b, 2), glob_match(a, b),
              !strcmp(current_comm(), "caller"));
    }""", *sum(pairs, ()))
    assert printed(output) == [
        f"{(a > b) - (a < b)} {a[:2] == b[:2]:d} {fnmatch.fnmatchcase(a, b):d} 1" for a, b in pairs]


def test_an_unreadable_string_equals_nothing_and_is_counted(ask):
    output = ask('SYSCALL_ENTER(getpriority, char *a) { print("%d %d", !strcmp(a, ""), glob_match(a, "*")); }', 1, 1)
    assert printed(output) == ["0 0"]
    assert [(item["kind"], item["count"]) for item in output.summary["statistics"]] == [("unreadable_values", 2)]


def test_a_hash_takes_keys_and_values_as_they_are(ask):
    output = ask("""HASH(last, char[8], long, 8);
        SYSCALL_ENTER(getpriority, char *word, long number) {
            print("%d %d", map_has(last, word), map_get(last, word));
            if (number > 0) map_put(last, word, number); else if (number) map_clear(last); else map_delete(last, word);
        }""", "z", 9, "", -1, "a", 5, "b", 6, "a", 7, "b", 0, "b", 0)
    assert printed(output) == ["0 0", "0 0", "0 0", "0 0", "1 5", "1 6", "0 0"] and rows(output, "last") == [("a", 7)]


def test_a_hash_ignores_what_is_no_part_of_a_key(machine, compiled):
    compiled("""struct key { u8 small; u32 large; char name[4]; };
        struct value { u8 small; u64 large; };
        HASH(seen, struct key, struct value, 8);
        BEGIN() {
            struct key dirty;
            bpf_probe_read_kernel(&dirty, sizeof(dirty), "\\1pad\\2\\0\\0\\0a\\0zz");
            map_put(seen, dirty, (struct value){ 3, 4 });
            print("%d", map_get(seen, (struct key){ 1, 2, "a" }).large);
            map_put(seen, ((struct key){ 1, 2, "a" }), (struct value){ 5, 6 });
        }""")
    output = machine.json("run", "test.o", "--", "true")
    assert printed(output) == ["4"]
    assert rows(output, "seen") == [({"small": 1, "large": 2, "name": "a"}, {"small": 5, "large": 6})]


def test_aggregates_can_be_read_and_cleared(ask):
    output = ask("""COUNTS(total, int); STATS(all);
        SYSCALL_ENTER(getpriority, int key, long number) { count_add(total, key, number); stats_add(all, number); }
        END() {
            print("%d %d", count_get(total, 3), count_take(total, 1));
            print("%d %d %d %d %d", stats_get(all, count), stats_get(all, sum), stats_get(all, min),
                  stats_get(all, max), stats_get(all, avg));
            map_clear(all);
        }""", 1, 5, 1, -40, 2, 4)
    assert printed(output) == ["0 -35", "3 -31 -40 5 -10"]
    assert rows(output, "total") == [(2, 4)] and output.maps["all"]["count"] == 0


def test_a_length_limits_a_string(ask):
    output = ask('SYSCALL_ENTER(getpriority, char *word, int size) { print("<%.*s> %d", size, word, size); }',
                 "hello", 2, "hello", 0, "hello", 9, "hello", -1)
    assert printed(output) == ["<he> 2", "<> 0", "<hello> 9", "<hello> -1"]


def test_one_field_holds_either_address_and_numbers_have_names(host):
    text = """TRACEPOINT(sock, inet_sock_set_state) {
        as_ip to = ip_address(args->family, args->family == 2 ? args->daddr : args->daddr_v6);
        if (args->newstate == 2) show(to, (as_tcp_state)args->newstate, (as_capability)(args->family + 19));
    }"""
    connect = "import socket; own = socket.create_server(('127.0.0.2', 0)); socket.create_connection(own.getsockname())"
    host.probelet("record", "-e", text, "--", "/usr/bin/python3", "-c", connect)
    assert fields(host.json("script"))[0] == {
        "to": "127.0.0.2", "newstate": "SYN_SENT", "family": "CAP_SYS_ADMIN"}
    host.probelet("record", "-e", 'BEGIN() { u8 raw[16] = { 0x20, 1, [15] = 5 }; show(ip_address(10, raw)); }', "true")
    assert fields(host.json("script")) == [{"ip_address": "2001::5"}]


def test_a_fine_histogram_has_its_percentiles_within_two_percent(host, ask):
    values = sorted(int(1.03 ** power) for power in range(1000))
    text = "SYSCALL_ENTER(getpriority, long number) { fine_hist_by(number); }"
    words = [word for value in values for word in (value, 0)]
    for bucket in ask(text, *words).maps["hist_number"]["buckets"]:
        assert bucket["count"] == sum(bucket["min"] <= value <= bucket["max"] for value in values)
    shown = re.findall(r"p(\d+) <= (\d+)", host.probelet("run", "-e", text, "--", "./caller", *words).stdout)
    assert len(shown) == 3
    for percent, bound in shown:
        assert 1 <= int(bound) / values[math.ceil(len(values) * int(percent) / 100) - 1] <= 1.02


@pytest.mark.parametrize("text", [
    "SYSCALL_ENTER(openat) { show(args->filename, args->flags); }",
    'SYSCALL_EXIT("open, openat", long result) { if (!strcmp(args->filename, "}")) show(result); }',
    "SYSCALL_TIME(read, int fd, char *buffer) { hist_by(args->took, fd); }",
    'ANY_TASK TRACEPOINT(sched, "sched_wakeup*") { count_by(args->pid); }',
    "TRACEPOINT(sched, sched_switch) { count_by(args->next_comm); }",
    "RAW_TRACEPOINT(sched_process_exit) { show(BPF_CORE_READ(args->p, mm, arg_start)); }",
    "KPROBE(vfs_open) { show(BPF_CORE_READ(args->path, dentry, d_name.name)); }",
    "KRETPROBE(vfs_read) { hist_by(args->result); }",
    "KPROBE_TIME(vfs_read) { hist_by(args->took, args->count); }",
    'UPROBE("libc", malloc) { hist_by(args->arg0); }',
    'URETPROBE("libc", malloc) { show(args->result); }',
    'UPROBE_TIME("libc", malloc, u64 size) { stats_by(args->took, size); }',
    'USDT("./server", shop, sold, int item) { show(item, args->arg1); }',
    "INTERVAL(100) { stop(); }",
    "PROFILE(99) { count_by(bpf_get_current_task_btf()->real_parent->tgid); }",
    'BEGIN() { print("begin"); }',
    'END() { print("end"); }',
])
def test_a_lone_probe_starts_clang_once_and_gives_the_same_code(host, text):
    (host.folder / "counted").write_text('#!/bin/sh\necho >>starts\nexec clang "$@"\n')
    (host.folder / "counted").chmod(0o755)
    host.probelet("build", "-e", text, "--clang-path", "./counted", "-o", "quick.o")
    assert (host.folder / "starts").read_text() == "\n"
    # An option of the user's rules the short cut out.
    host.probelet("build", "-e", text, "--clang-opt=-DUNUSED", "-o", "full.o")
    quick, full = (host.run("llvm-objdump", "-d", name).lines[2:] for name in ("quick.o", "full.o"))
    assert quick == full


@pytest.mark.parametrize("body, options, creations",
                         [("show(1);", "", 1), ("show(1);", "-g", 2), ("count_by();", "", 1)])
def test_rings_made_during_the_compiling_are_used_if_they_fit(host, body, options, creations):
    shown = host.sh(f"""strace -f -o calls -e bpf \\
        probelet run {options} -e 'SYSCALL_ENTER(exit_group) {{ {body} }}' -- true""").stdout
    assert "1" in shown and (host.folder / "calls").read_text().count('map_name="rings"') == creations


@pytest.mark.parametrize("start", ["", "#include <probelet.h>\n"])
def test_a_released_script_keeps_its_own_names(ask, start):
    assert printed(ask(start + """
        typedef int as_signal;
        enum { OPTIONAL = 3, BEGIN };
        struct pair { int first; };
        static void show(as_signal number) { print("own %d", number); }
        static int *map_get(int *number) { return number; }
        static int strcmp(int a, int b) { return a + b; }
        static int bytes_at(int number) { return number; }
        SYSCALL_ENTER(getpriority, int which) {
            struct pair pair = { which }, *args = &pair;
            show(strcmp(*map_get(&args->first), bytes_at(OPTIONAL + BEGIN)));
        }""", 10, 0)) == ["own 17"]


def test_a_released_script_keeps_its_own_macros_beside_new_names(ask):
    output = ask("""#include <probelet.h>
        #ifndef show
        #define show(x) print("own %d", x)
        #endif
        SYSCALL_ENTER(getpriority) { show(args->who); count_by(args->which); }""", 1, 2)
    assert printed(output) == ["own 2"] and rows(output, "count_by_which") == [(1, 1)]


@pytest.mark.parametrize("text, message", [
    ("SYSCALL_ENTER(read) { show(args->size); }", "no member named 'size' in this probe's args"),
    ("SYSCALL_ENTER(raed) { show(args->fd); }", "there is no system call 'raed'"),
    ('UPROBE("*", malloc) { show(args->size); }', "args->arg0 and so on"),
    ("SYSCALL_ENTER(read) { hist_by(args->took); }", "args->took is for SYSCALL_TIME"),
    ("SYSCALL_ENTER(read) { show(args->fd);", "expected '}' at the end of the script"),
    ("SYSCALL_ENTER(read) { count_by(comm); }", "current_comm()"),
    ("SYSCALL_ENTER(openat) { show(args->flags & O_WRONLY); }", "#include <fcntl.h>"),
    ("SYSCALL_ENTER(read) { count_by(1, 2, 3, 4, 5); }", "there may be four keys"),
    ("static __noinline void f(void) { show(current_probe()); } BEGIN() { f(); }",
     "script:1: current_probe() must be in a probe's body"),
    ("BEGIN() { show(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, (13)); }", "there may be 12 arguments"),
    ('BEGIN() { print("", 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14); }', "12 arguments"),
    ("SYSCALL_ENTER(read) { sum_by(current_comm(), args->fd); }", "the first argument must be a number"),
    ("SYSCALL_ENTER(read) { show(args.fd); }", "is a pointer"),
    ("BEGIN() { count_by(bytes_at(0, 1)); }", "cannot be a key"),
    ("PROFILE(0) {}", "PROFILE(0) needs from 1 to"),
])
def test_mistakes_name_their_cause(host, text, message):
    assert message in host.sh(f"! probelet run -e '{text}' -- true 2>&1").stdout
