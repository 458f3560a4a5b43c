#!/bin/bash
# Runs a job, and then alternates plan and run until the target is met. Options of plan follow the results.
#   bash jobs/refine.sh jobs/phase_diagram.toml results/phase_diagram --target Tc=0.01
#   sbatch [--ntasks=64 --time=1:00:00] jobs/refine.sh JOB RESULTS --target Tc=0.002 --max-core-hours 500
# The same command resumes, and under Slurm the script requeues itself.
# Export LAUNCHER to start the ranks another way, and RUN_OPTIONS for the run, such as "--kernel cuda".
#SBATCH --job-name=csrlm
#SBATCH --ntasks=256
#SBATCH --time=04:00:00
#SBATCH --requeue
#SBATCH --open-mode=append

# Load your site's modules or environment here.
PATH=$PWD/.venv/bin:$PATH

(($# > 2)) || { echo "usage: $0 JOB RESULTS --target NAME=ERROR [options of plan]" >&2; exit 2; }
job=$1 results=${2%/}
shift 2
# Beside the first job, where its observables' modules lie. It exists only while it is unfinished.
next_job=$(dirname -- "$job")/$(basename -- "$results" .h5).next.toml
[[ -e $next_job && -e $results ]] && job=$next_job
rank_count=${SLURM_NTASKS:-$(nproc 2>/dev/null || getconf _NPROCESSORS_ONLN)}

for ((round = 0; round < ${MAX_ROUNDS:-30}; round++)); do
    summary=$(${LAUNCHER:-mpirun -n $rank_count} python -m csrlm.mpi_run "$job" --output "$results" $RUN_OPTIONS)
    status=$?
    echo "$summary"
    # Without new work, the next allocation would end the same way. A later round has done some.
    if [[ $status == 75 && $SLURM_JOB_ID && ($round -gt 0 || $summary =~ stopped.*\ [1-9][0-9]*\ new) ]]; then
        [[ $(squeue --noheader --jobs="$SLURM_JOB_ID" --format=%T) == RUNNING ]] &&
            scontrol requeue "$SLURM_JOB_ID" && sleep 300 # until Slurm ends this script
    fi
    ((status)) && exit $status
    job=$next_job
    csrlm-analyze plan "$results" --output "$job" "$@"
    status=$?
    ((status == 75)) || { rm -f -- "$job"; exit $status; }
done
echo "The target is not met after $round rounds. The same command continues." >&2
exit 75
