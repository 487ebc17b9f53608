foreach source : run_command(glob, 'tests/unit/test_*.c', check: true).stdout().split()
	name = source.split('/')[-1].split('.')[0]
	test(name, executable(name, meson.project_source_root() / source, dependencies: core_dep,
		build_by_default: false), protocol: 'tap', timeout: 120)
endforeach
