#ifndef PROBE_GPU_HARDWARE_H
#define PROBE_GPU_HARDWARE_H

// NVIDIA GPUs on the PCI bus, whether or not a driver runs them. `root` goes before /sys.
int probe_nvidia_gpus(const char *root);

#endif
