# What the binary carries inside it: script headers, its own BPF programs and the toolbox.
clang = find_program('clang')
libbpf_headers = dependency('libbpf').get_variable('includedir')
root = meson.project_source_root()

# libbpf may have a prefix of its own, so the C compiler is asked where it finds the kernel's headers.
kernel_headers = {}
foreach header : ['linux/bpf.h', 'asm/unistd.h']
	found = run_command(cc.cmd_array(), get_option('c_args'), '-M', '-xc', '-include', header, '/dev/null', check: true)
	foreach path : found.stdout().split()
		if path.endswith('/' + header)
			kernel_headers += {header.split('/')[0]: path.replace('/' + header, '')}
		endif
	endforeach
endforeach

embedded_names = []
embedded_files = []

foreach path : run_command(glob, 'bpf/include/**/*.h', 'examples/*.c', check: true).stdout().split()
	embedded_names += path.startswith('bpf/') ? path.substring(4) : path
	embedded_files += files(root / path)
endforeach

foreach path : run_command(glob, 'src/arch/*.bpf.h', check: true).stdout().split()
	embedded_names += path.replace('src/', 'include/')
	embedded_files += files(root / path)
endforeach

foreach name : ['bpf_helpers.h', 'bpf_helper_defs.h', 'bpf_tracing.h', 'bpf_core_read.h', 'bpf_endian.h', 'usdt.bpf.h']
	embedded_names += 'include/libbpf/bpf' / name
	embedded_files += files(libbpf_headers / 'bpf' / name)
endforeach

# The kernel's headers that ordinary libbpf programs include: the name that a script uses, and the file behind it.
uapi = {
	'asm/byteorder.h': 'linux/byteorder/little_endian.h',
	'asm/errno.h': 'asm-generic/errno.h',
	'asm/ioctl.h': 'asm-generic/ioctl.h',
	'asm/posix_types.h': 'asm-generic/posix_types.h',
	'asm-generic/errno-base.h': 'asm-generic/errno-base.h',
	'errno.h': 'linux/errno.h',
}
foreach name : ['bpf', 'bpf_common', 'bpf_perf_event', 'errno', 'ioctl', 'limits', 'perf_event', 'posix_types', 'ptrace',
		'sched', 'stddef', 'swab', 'types']
	uapi += {'linux' / name + '.h': 'linux' / name + '.h'}
endforeach
foreach name, path : uapi
	embedded_names += 'include/compat' / name
	embedded_files += files(kernel_headers['linux'] / path)
endforeach

werror = get_option('werror') ? ['-Werror'] : []
compile_bpf = [clang, '-target', 'bpf', '-mcpu=v3', '-O2', '-g', '-D__TARGET_ARCH_' + arch['bpf_target'],
	'-I', root / 'bpf/include', '-isystem', root / 'bpf/include/compat', '-nostdlibinc', '-idirafter', libbpf_headers,
	'-idirafter', root / 'src', '-idirafter', kernel_headers['linux'], '-idirafter', kernel_headers['asm'],
	'-MD', '-MF', '@DEPFILE@', '-c', '-o', '@OUTPUT@']

foreach path : run_command(glob, 'bpf/*.bpf.c', check: true).stdout().split()
	name = path.split('/')[-1].replace('.bpf.c', '.o')
	embedded_names += name
	embedded_files += custom_target(name, input: root / path, output: name, depfile: name + '.d',
		command: [compile_bpf, '-Wall', '-Wextra', werror, '-Wno-unused-parameter',
			'-Wno-missing-field-initializers', '-ffile-prefix-map=' + root + '=.', '@INPUT@'])
endforeach

# The toolbox and doctor's scripts. toolbox/ stands in for what a run would ask the kernel, and files get the names
# that src/base/embedded.h gives them.
foreach path : run_command(glob, 'examples/*.c', 'bpf/doctor/*.c', check: true).stdout().split()
	name = path.replace('bpf/', '').replace('.c', '.o')
	output = name.replace('/', '-')
	embedded_names += name
	embedded_files += custom_target(output, input: root / path, output: output, depfile: output + '.d',
		command: [compile_bpf, '-ffreestanding', '-fno-stack-protector', '-D__KERNEL__', '-Wno-unused-value',
			'-Wno-pointer-sign', '-I', root / 'bpf/toolbox', '-include', 'tracepoints.h',
			'-include', 'probelet/names.h',
			'-fdebug-compilation-dir=.', '-fdebug-prefix-map=' + root / 'bpf=/probelet',
			'-fdebug-prefix-map=' + root / 'src=/probelet/include',
			'-fdebug-prefix-map=' + root / 'examples=/probelet/examples',
			'-fdebug-prefix-map=' + libbpf_headers + '=/probelet/include', root / path])
endforeach

embedded = custom_target('embedded', input: embedded_files, output: 'embedded.c',
	command: [find_program('../tools/embed.py'), '@OUTPUT@', ' '.join(embedded_names), '@INPUT@'])
