#!/bin/bash
# Runs a job on GPU nodes, and requeues itself until the job is finished. It needs the cuda extra.
#   sbatch [--nodes=2 --gpus-per-node=4 --ntasks-per-node=64] jobs/slurm_gpu.sbatch jobs/long.toml
# One rank drives each GPU, and the others use their cores, so ask for a task on every core.
#SBATCH --job-name=csrlm
#SBATCH --nodes=1
#SBATCH --gpus-per-node=1
#SBATCH --ntasks-per-node=16
#SBATCH --time=04:00:00
#SBATCH --requeue
#SBATCH --open-mode=append

# Slurm runs a copy of this script, so the other one is found from the submission directory.
source "${SCRIPT_DIRECTORY:-jobs}/slurm.sbatch" "${@:-jobs/long.toml}" --kernel cuda
