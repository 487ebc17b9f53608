if not get_option('tests')
	subdir_done()
endif

fs = import('fs')

unit_tests = []
foreach source : run_command(glob, 'tests/unit/test_*.c', check: true).stdout().split()
	unit_tests += executable(fs.stem(source), meson.project_source_root() / source, dependencies: core_dep,
		build_by_default: false)
	test(fs.stem(source), unit_tests[-1], protocol: 'tap', timeout: 120)
endforeach
if unit_tests.length() > 0
	alias_target('unit-tests', unit_tests)
endif

subdir('fuzz')
subdir('workloads')
