#!/bin/bash
# Joins the shards that slurm_array.sbatch wrote beside the job's output. Exits with 75 if any is missing.
#   sbatch --dependency=afterok:$array jobs/slurm_merge.sbatch results/k2_yz.h5
#SBATCH --job-name=csrlm-merge
#SBATCH --ntasks=1
#SBATCH --time=00:30:00

# Load your site's modules or environment here.
PATH=$PWD/.venv/bin:$PATH

output=${1:-results/k2_yz.h5}
shopt -s extglob
# A scan's shards are directories, named without a suffix.
suffix= stem=${output%/}
[[ ${stem##*/} == *.* ]] && ! compgen -G "$stem.shard-*" >/dev/null && suffix=.${stem##*.} stem=${stem%.*}
csrlm merge "$output" "$stem".shard-+([0-9])-of-+([0-9])"$suffix"
