#!/bin/bash
# Runs a job, and requeues itself until the job is finished. Options of the run follow the job file.
#   sbatch [--ntasks=64 --time=1:00:00] jobs/slurm.sbatch jobs/k2_yz.toml
# To start the ranks another way, export for example LAUNCHER="srun --mpi=pmi2".
#SBATCH --job-name=csrlm
#SBATCH --ntasks=256
#SBATCH --time=04:00:00
#SBATCH --requeue
#SBATCH --open-mode=append

# Load your site's modules or environment here.
PATH=$PWD/.venv/bin:$PATH

# The run asks Slurm when the allocation ends, and stops in time with status 75.
# It runs in the background, so that SIGTERM interrupts the wait for a slow shutdown.
summary_file=$(mktemp)
trap 'terminated=1' TERM
${LAUNCHER:-mpirun -n $SLURM_NTASKS} python -m csrlm.mpi_run "${@:-jobs/k2_yz.toml}" >"$summary_file" &
wait $!
status=$?
if [[ $terminated || $status == 143 ]]; then
    sleep 3 # for the summary of a run that the signal has only now stopped
    # scancel sends the same signal, and must not lead to a requeue.
    [[ $(squeue --noheader --jobs="$SLURM_JOB_ID" --format=%r) == TimeLimit ]] && status=75
fi
summary=$(cat "$summary_file" && rm "$summary_file")
echo "$summary"

# Without new samples or a new checkpoint, the next allocation would end the same way.
if [[ $status == 75 && $summary =~ stopped.*\ [1-9][0-9]*\ new ]]; then
    scontrol requeue "$SLURM_JOB_ID" && [[ ! $terminated ]] && sleep 300 # until Slurm ends this script
fi
exit $status
