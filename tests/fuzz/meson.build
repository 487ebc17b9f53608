# These link only with clang; ./dev fuzz builds them.
foreach path : run_command(glob, 'tests/fuzz/fuzz_*.c', check: true).stdout().split()
	executable(fs.stem(path), fs.name(path), dependencies: core_dep, c_args: '-Wno-missing-prototypes',
		link_args: '-fsanitize=fuzzer', build_by_default: false)
endforeach
