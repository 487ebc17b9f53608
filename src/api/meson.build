# The shared library and what is installed with it.
version_script = meson.current_source_dir() / 'libprobelet.map'
api_sources = run_command(glob, 'src/api/*.c', check: true).stdout().split()
libprobelet = shared_library('probelet', objects: core.extract_objects(api_sources), dependencies: core_dep,
	link_args: '-Wl,--version-script=' + version_script, link_depends: version_script, soversion: '1',
	install: true)
install_subdir('../../include/probelet', install_dir: get_option('includedir'))
import('pkgconfig').generate(name: 'probelet', description: 'Read recordings and run BPF tracing scripts',
	libraries: ['-L${libdir}', '-lprobelet'])

# The package finds the library through a link beside its modules, here as in the checkout.
package = 'lib/python3/dist-packages/probelet'
install_subdir('../../python/probelet', strip_directory: true, install_dir: package,
	exclude_files: 'libprobelet.so.1', exclude_directories: '__pycache__')
install_symlink('libprobelet.so.1', install_dir: package,
	pointing_to: '../../../..' / get_option('libdir') / 'libprobelet.so.1')
