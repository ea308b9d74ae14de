#!/bin/sh
# mpiexec for the tests and benchmarks: on this machine alone, over shared memory and loopback, even
# as root in a container and with more ranks than cores. The settings are Open MPI's.
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
export OMPI_MCA_plm=isolated OMPI_MCA_oob_tcp_if_include=lo
export OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader OMPI_MCA_osc=sm
export OMPI_MCA_btl_vader_single_copy_mechanism=none # Containers may forbid the faster ways.
export OMPI_MCA_rmaps_base_oversubscribe=1 OMPI_MCA_hwloc_base_binding_policy=none
export OMPI_MCA_odls_base_sigkill_timeout=0
exec mpiexec "$@"
