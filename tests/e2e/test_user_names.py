"""Names, debug information and USDT notes, as different compilers and linkers make them."""
import pytest

HEAD = """
    #include <probelet.h>
    EVENT(hit) { char what[24]; long value; };
"""


def build(host, name, source, *command):
    (host.folder / name).write_text(source)
    host.run(*command[:1], name, *command[1:])


def values(host, compiled, probe, *command):
    """The values that the body of `probe` gets in its parameter `value`."""
    program = compiled(HEAD + probe + ' { emit(hit, "", value); }')
    return [fields["value"] for fields in host.json("run", program, "--", *command or ["./app"]).fields("hit")]


CXX = """
    #include <string>
    volatile long sink;
    #define APART __attribute__((noinline))
    APART std::string label(long n) { sink = n; return "label"; }
    template <class T> struct Box { template <class U> APART static void put(U n) { sink = n; } };
    struct Base { virtual ~Base() {} };
    struct Cart : Base { long n; Cart(long n) : n(n) {} ~Cart(); };
    DESTRUCTOR Cart::~Cart() { sink = n; }
    Base *volatile kept;
    int main()
    {
        label(sink);
        Box<char>::put(sink + 1);
        Box<Box<int>>::put(int(sink + 1));
        for (int i = 0; i < 3; i++)
            kept = new Cart(i), delete kept;
        Cart local(9);
    }
"""


@pytest.mark.parametrize("compiler, level, destructor", [
    ("g++", "-O0", ""), ("g++", "-O2", ""), ("g++", "-O2", "APART"), ("clang++", "-O0", ""), ("clang++", "-O2", "")])
def test_cxx_names_as_people_write_them(host, compiled, compiler, level, destructor):
    build(host, "app.cc", CXX, compiler, level, "-g", f"-DDESTRUCTOR={destructor}", "-o", "app")
    output = host.json("run", compiled(HEAD + """
        UPROBE("./app", label) { emit(hit, "tagged"); }
        UPROBE("./app", Box::put) { emit(hit, "template"); }
        UPROBE("./app", "Box<char>::put<long>") { emit(hit, "instance"); }
        UPROBE("./app", Cart::~Cart) { emit(hit, "destructor"); }
    """), "--", "./app")
    assert sorted(fields["what"] for fields in output.fields("hit")) == [
        *["destructor"] * 4, "instance", "tagged", "template", "template"]


def test_symbol_versions(host, compiled):
    (host.folder / "versions").write_text("OLD { global: get; local: *; }; NEW { global: get; } OLD;")
    build(host, "lib.c", """
        __attribute__((noipa, symver("get@@NEW"))) long get_new(long n) { return n; }
        __attribute__((symver("get@OLD"))) long get_old(long n) { return get_new(n + 10) + 1; }
    """, "gcc", "-O2", "-shared", "-fPIC", "-Wl,--version-script=versions", "-o", "libget.so")
    build(host, "app.c", """
        long get(long), old_get(long);
        asm(".symver old_get, get@OLD");
        int main(void) { get(1); old_get(2); }
    """, "gcc", "-o", "app", "./libget.so")
    for name, expected in ("get", [1, 12]), ("get@OLD", [2]), ("get@@NEW", [1, 12]):
        assert values(host, compiled, f'UPROBE("./libget.so", "{name}", long value)') == expected


def test_a_library_comes_before_a_stray_file_of_its_name(host, compiled):
    build(host, "lib.c", "long get(long n) { return n; }", "gcc", "-shared", "-fPIC", "-o", "libget.so")
    build(host, "app.c", "long get(long); int main(void) { get(5); }", "gcc", "-o", "app", "-L.", "-lget")
    host.sh("mkdir lib; cp libget.so lib/")
    program = compiled(HEAD + 'UPROBE("libget.so", get, long value) { emit(hit, "", value); }')
    assert len(host.json("run", program, "--", "./app", env={"LD_LIBRARY_PATH": "lib"}).events) == 1


def test_list_finds_a_program_on_the_path(host):
    assert host.probelet("list", "user_calls:never_called").lines == ["function   never_called (void)"]


@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.parametrize("flags", [
    "gcc -gdwarf-2 -gstrict-dwarf", "gcc -gdwarf-3", "gcc -gdwarf-4 -gsplit-dwarf", "gcc -gdwarf-5 -gsplit-dwarf",
    "g++ -gdwarf-4 -fdebug-types-section", "g++ -gdwarf-5 -fdebug-types-section", "gcc -g -gz", "g++ -gdwarf-2",
    "clang -gdwarf-2", "clang -gdwarf-4 -gsplit-dwarf", "clang++ -gdwarf-4 -fdebug-types-section", "clang -gdwarf-5"])
def test_every_kind_of_dwarf_gives_the_values(host, compiled, flags, level):
    name = "app.cc" if "++" in flags else "app.c"
    build(host, name, """
        struct peer { short family; unsigned low : 3, port : 17; };
        struct request { long size; struct peer *peer; };
        int total = 77;
        __attribute__((noinline)) int handle(struct request *request, int step)
        {
            return total += request->peer->port + step;
        }
        int (*volatile pointer)(struct request *, int) = handle;
        int main(void)
        {
            struct peer peer = { 1, 5, 8080 };
            struct request request = { 4242, &peer };
            return !pointer(&request, -5);
        }
    """, *flags.split(), level, "-c")
    host.run(flags.split()[0], "app.o", *[flag for flag in flags.split() if flag == "-gz"], "-o", "app")
    [event] = host.json("run", compiled("""
        #include <bpf.h>
        SEC("exec=./app;call=handle port=request->peer->port step total") int call(void *ctx) { return 1; }
    """), "--", "./app").events
    assert [event["fields"][name] for name in ("port", "step", "total")] == [8080, -5, 77]


GUARDED = """
    #define _SDT_HAS_SEMAPHORES 1
    #include <sys/sdt.h>
    volatile unsigned short shop_sale_semaphore __attribute__((section(".probes")));
    int main(void)
    {
        for (int i = 0; i < 3; i++)
            if (shop_sale_semaphore)
                DTRACE_PROBE1(shop, sale, i);
    }
"""


@pytest.mark.parametrize("flags", ["-fuse-ld=bfd", "-fuse-ld=lld", "-fuse-ld=lld -no-pie", "-fuse-ld=bfd -static"])
def test_a_semaphore_is_raised_however_the_command_was_linked(host, compiled, flags):
    build(host, "app.c", GUARDED, "gcc", "-O2", *flags.split(), "-o", "app")
    assert values(host, compiled, 'USDT("./app", shop, sale, int value)') == [0, 1, 2]


def test_a_semaphore_that_stays_low_is_counted(host, compiled):
    build(host, "app.c", GUARDED, "gcc", "-O2", "-fuse-ld=lld", "-o", "app")
    output = host.json("run", compiled(HEAD + 'USDT("./app", shop, sale) { emit(hit); }'), "--", "sh", "-c", "./app; :")
    assert len(output.events) == 3 or output.summary["statistics"] == [{"kind": "unraised_semaphores", "count": 1}]


@pytest.mark.arch("x86_64")
def test_usdt_operands_in_thread_storage_and_in_a_second_byte(host, compiled):
    build(host, "app.c", r"""
        #include <pthread.h>
        #include <sys/sdt.h>
        __thread long first = 1, table[3] = { 10, 20, 30 };
        void *sell(void *change)
        {
            first += (long)change;
            asm volatile(STAP_PROBE_ASM(shop, sale, 8@%%fs:first@tpoff 8@%%fs:16+table@tpoff 1@%%ah)
                         : : "a"(0x0705) : "memory");
            return 0;
        }
        int main(void)
        {
            pthread_t thread;
            pthread_create(&thread, 0, sell, (void *)4);
            pthread_join(thread, 0);
            sell(0);
        }
    """, "gcc", "-O2", "-o", "app")
    output = host.json("run", compiled("""
        #include <probelet.h>
        USDT("./app", shop, sale, long a, long b, long c) { print("%ld %ld %ld", a, b, c); }
    """), "--", "./app")
    assert [fields["text"] for fields in output.fields("print")] == ["5 30 7", "1 30 7"]


@pytest.mark.arch("x86_64")
def test_an_argument_that_cannot_be_read_does_not_pass_for_a_value(host, compiled):
    build(host, "app.c", """
        #include <sys/sdt.h>
        void sell(long *p) { asm volatile(STAP_PROBE_ASM(shop, sale, 8@(%%rax) 8@$3) : : "a"(p) : "memory"); }
        int main(void) { long five = 5; sell(&five); sell((long *)8); }
    """, "gcc", "-O2", "-o", "app")
    output = host.json("run", compiled(HEAD + """
        USDT("./app", shop, sale, long pointed, long constant) { emit(hit, "pointed", pointed); }
        USDT("./app", shop, sale, long pointed, long constant) { emit(hit, "constant", constant); }
    """), "--", "./app")
    assert sorted((hit["what"], hit["value"]) for hit in output.fields("hit")) == [
        ("constant", 3), ("constant", 3), ("pointed", 5)]
    assert output.summary["lost"] == 1 and "an argument could not be read" in output.stderr


def test_keys_from_the_programs_memory(host, compiled):
    build(host, "app.c", """
        void query(const char *text) {}
        void other(void) {}
        int main(void)
        {
            char one[] = "one", two[] = "two";
            query(one), query(two), query(two), query((char *)8), other();
        }
    """, "gcc", "-g", "-o", "app")
    program = compiled("""
        #include <probelet.h>
        struct where { int one; as_symbol function; };
        COUNTS(texts, char[16]);
        COUNTS(bytes, u8[2]);
        COUNTS(calls, struct where);
        UPROBE("./app", query, const void *text) { count_add(texts, text, 1); count_add(bytes, text, 1); }
        UPROBE("./app", "[qo]*[yr]") { count_add(calls, ((struct where){ 1, bpf_get_func_ip(ctx) }), 1); }
    """)
    host.probelet("record", "-e", program, "--", "./app")
    output = host.json("script")
    rows = {name: [(row["key"], row["value"]) for row in found["entries"]] for name, found in output.maps.items()}
    assert rows == {"texts": [("two", 2), ("one", 1)], "bytes": [(list(b"tw"), 2), (list(b"on"), 1)],
                    "calls": [({"one": 1, "function": "query"}, 4), ({"one": 1, "function": "other"}, 1)]}
    assert [(found["kind"], found["name"], found["count"]) for found in output.summary["statistics"]] == [
        ("unreadable_keys", "texts", 1), ("unreadable_keys", "bytes", 1)]


def test_leaks_follows_the_programs_own_allocator_across_a_failed_realloc(host):
    build(host, "pool.c", """
        #include <stddef.h>
        static char pool[1 << 20];
        static size_t used;
        void *malloc(size_t size) { return size > 1 << 19 ? NULL : pool + (used += 1 << 16); }
        void *calloc(size_t count, size_t size) { return malloc(count * size); }
        void *realloc(void *old, size_t size) { return malloc(size); }
        void *aligned_alloc(size_t alignment, size_t size) { return malloc(size); }
        int posix_memalign(void **block, size_t alignment, size_t size) { return !(*block = malloc(size)); }
        void free(void *block) {}
    """, "gcc", "-O2", "-g", "-fno-builtin", "-shared", "-fPIC", "-o", "libpool.so")
    build(host, "app.c", """
        #include <stdlib.h>
        int main(void)
        {
            free(realloc(malloc(500), 600));
            return realloc(malloc(1234), 1 << 30) != NULL;
        }
    """, "gcc", "-g", "-fno-builtin", "-o", "app", "-L.", "-lpool", "-Wl,-rpath,$ORIGIN")
    [row] = host.json("run", "leaks", "--", "./app").maps["bytes"]["entries"]
    assert (row["value"], row["key"][0]["symbol"]) == (1234, "main")
