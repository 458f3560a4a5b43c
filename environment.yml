# Python, MPICH and a parallel HDF5, against which h5py is then built. docs/cluster.md has the commands.
name: csrlm
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.14
  - hdf5=*=mpi_mpich*
  - mpi4py>=4.1.2
  - pip
