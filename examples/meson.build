# CC=pace-cc meson setup build && meson compile -C build
project('demo', 'c', default_options: ['buildtype=release', 'c_std=c11'])

kernels = library('kernels', 'src/kernels.c')
executable('demo', 'src/main.c', link_with: kernels)
