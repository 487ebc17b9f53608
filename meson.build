project('probelet', 'c', version: '0.1.0', license: 'MIT', meson_version: '>= 1.0',
	default_options: ['c_std=gnu11', 'warning_level=2', 'buildtype=debugoptimized'])

cc = meson.get_compiler('c')
# By meson's name for it: the file in src/arch/, and libbpf's name.
arch = {
	'x86_64': {'file': 'x86_64', 'bpf_target': 'x86'},
	'aarch64': {'file': 'arm64', 'bpf_target': 'arm64'},
}[host_machine.cpu_family()]
add_project_arguments('-D_GNU_SOURCE', '-DPL_VERSION="@0@"'.format(meson.project_version()),
	'-DPL_NATIVE_ARCH=pl_arch_' + arch['file'], '-Wno-unused-parameter', '-Wshadow', '-Wmissing-prototypes', language: 'c')

deps = [
	dependency('glib-2.0', version: '>= 2.74', include_type: 'system'),
	dependency('libbpf', version: '>= 1.1'),
	dependency('libelf'),
	dependency('libdw'),
	dependency('libtraceevent', include_type: 'system'),
	dependency('libzstd'),
	dependency('capstone', include_type: 'system'),
	dependency('zlib'),
	dependency('liblzma'),
	dependency('threads'),
	cc.find_library('iberty'),
	cc.find_library('m'),
]
includes = include_directories('src', 'include', 'bpf')

# A file joins the build by being in its folder; ./dev reconfigures when the set of files changes.
glob = [find_program('tools/list_files.py'), meson.project_source_root()]

subdir('bpf')
subdir('tools')

probe_kinds = ''
foreach source : run_command(glob, 'src/probe/**/*.c', check: true).stdout().split()
	name = source.split('/')[-1].split('.')[0]
	if run_command('grep', '-q', 'pl_probe_ops pl_probe_@0@ ='.format(name), source, check: false).returncode() == 0
		probe_kinds += 'X(@0@) '.format(name)
	endif
endforeach
configure_file(output: 'probe_kinds.h', configuration: {'PL_PROBE_KINDS(X)': probe_kinds})

library_sources = run_command(glob, 'src/**/*.c', '!src/cli/*', check: true).stdout().split()
core = static_library('probelet-core', library_sources, embedded, dependencies: deps, include_directories: includes,
	gnu_symbol_visibility: 'hidden', pic: true)
core_dep = declare_dependency(link_with: core, dependencies: deps, include_directories: includes)

commands = ''
foreach source : run_command(glob, 'src/cli/cmd_*.c', check: true).stdout().split()
	commands += 'X(@0@) '.format(source.split('cmd_')[1].split('.')[0])
endforeach
configure_file(output: 'commands.h', configuration: {'PL_COMMANDS(X)': commands})
probelet = executable('probelet', run_command(glob, 'src/cli/*.c', check: true).stdout().split(),
	dependencies: core_dep, install: true)

subdir('src/api')
subdir('tests')
subdir('packaging')
