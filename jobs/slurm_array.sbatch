#!/bin/bash
# Runs one shard of a job in each task of an array; slurm_merge.sbatch then joins them.
#   array=$(sbatch --parsable [--array=1-64] jobs/slurm_array.sbatch jobs/k2_yz.toml)
#   sbatch --dependency=afterok:$array jobs/slurm_merge.sbatch results/k2_yz.h5
# To submit only some tasks again, also export SHARDS as the size of the whole array.
#SBATCH --job-name=csrlm
#SBATCH --array=1-16
#SBATCH --ntasks=1
#SBATCH --time=04:00:00
#SBATCH --requeue
#SBATCH --open-mode=append

# Load your site's modules or environment here.
PATH=$PWD/.venv/bin:$PATH

shard=$SLURM_ARRAY_TASK_ID/${SHARDS:-$SLURM_ARRAY_TASK_COUNT}
# The last task's own id would name the whole array.
task_id=${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID

# The run asks Slurm when the allocation ends, and stops in time with status 75.
# It runs in the background, so that SIGTERM interrupts the wait for a slow shutdown.
summary_file=$(mktemp)
trap 'terminated=1' TERM
${LAUNCHER:-mpirun -n $SLURM_NTASKS} python -m csrlm.mpi_run "${@:-jobs/k2_yz.toml}" --shard "$shard" >"$summary_file" &
wait $!
status=$?
if [[ $terminated || $status == 143 ]]; then
    sleep 3 # for the summary of a run that the signal has only now stopped
    # scancel sends the same signal, and must not lead to a requeue.
    [[ $(squeue --noheader --jobs="$task_id" --format=%r) == TimeLimit ]] && status=75
fi
summary=$(cat "$summary_file" && rm "$summary_file")
echo "$summary"

# Without new samples or a new checkpoint, the next allocation would end the same way.
if [[ $status == 75 && $summary =~ stopped.*\ [1-9][0-9]*\ new ]]; then
    scontrol requeue "$task_id" && [[ ! $terminated ]] && sleep 300 # until Slurm ends this script
fi
exit $status
