#!/usr/bin/env bash
# From a flat start to adapted tied triphones, with whichever HERest and HCompV are first on PATH.
# HHEd and HLEd are HTK's own. Prints each pass's log probability a frame.
#
#     recipe.sh LIST PHONE_MLF CONFIG SPEAKER_MASK WORK_FOLDER
#
# The configuration must give 39 coefficients of kind PLP_0_D_A, and silence must be labelled sil.
# BEAM in the environment replaces the pruning switch; if it is empty, nothing is pruned.
set -euo pipefail
list=$1 mlf=$2 config=$3 mask=$4 work=$5
read -ra beam <<<"${BEAM--t 250 150 1000}"
mkdir -p "$work"/{hmm,transforms}
models=(-H "$work/hmm/macros" -H "$work/hmm/hmmdefs")

herest() {
    local stage=$1
    shift
    HERest -T 1 -C "$config" -S "$list" -I "$labels" "${beam[@]}" "${models[@]}" \
        -J "$work" -h "$mask" "$@" "$hmms" 2>>"$work/warnings" |
        awk -v stage="$stage" '/average log prob/ { print stage "\t" $10 }'
}
train() { herest "$1" -M "$work/hmm" -s "$work/stats" "${@:2}" -w 2; }
edit() { cat >"$work/edit.hed" && HHEd "${models[@]}" -M "$work/hmm" "$work/edit.hed" "$hmms" >>"$work/log"; }
relabel() { cat >"$work/edit.led" && HLEd -l '*' -n "$hmms" -i "$labels" "$work/edit.led" "$1"; }

# Flat start
hmms=$work/monophones labels=$work/mono.mlf
echo "DE sp" | relabel "$mlf"
{
    echo '~o <VECSIZE> 39 <PLP_0_D_A> ~h "proto" <BEGINHMM> <NUMSTATES> 5'
    for state in 2 3 4; do
        echo "<STATE> $state <MEAN> 39 $(printf '0.0 %.0s' {1..39}) <VARIANCE> 39 $(printf '1.0 %.0s' {1..39})"
    done
    echo '<TRANSP> 5  0 1 0 0 0  0 .6 .4 0 0  0 0 .6 .4 0  0 0 0 .7 .3  0 0 0 0 0 <ENDHMM>'
} >"$work/proto"
HCompV -C "$config" -S "$list" -f 0.01 -m -M "$work/hmm" "$work/proto"
sed '/^~h/,$d' "$work/hmm/proto" | cat - "$work/hmm/vFloors" >"$work/hmm/macros"
while read -r phone; do
    echo "~h \"$phone\""
    sed '1,/^~h/d' "$work/hmm/proto"
done <"$hmms" >"$work/hmm/hmmdefs"
for pass in 1 2 3 4; do train "monophones $pass"; done

# Tied triphones
hmms=$work/triphones labels=$work/tri.mlf
printf 'WB sil\nTC\n' | relabel "$work/mono.mlf"
phones=$(grep -vx sil "$work/monophones")
{
    echo "CL \"$work/triphones\""
    for p in $phones; do echo "TI \"T_$p\" {(\"*-$p+*\",\"$p+*\",\"*-$p\",\"$p\").transP}"; done
} | hmms=$work/monophones edit
train "triphones"
{
    echo "RO 100.0 \"$work/stats\""
    for p in $phones; do echo "QS \"L_$p\" {\"$p-*\"} QS \"R_$p\" {\"*+$p\"}"; done
    for p in $phones; do
        for s in 2 3 4; do
            echo "TB 600.0 \"S_${p}_${s}_\" {(\"*-$p+*\",\"$p+*\",\"*-$p\",\"$p\").state[$s]}"
        done
    done
} | edit
for pass in 1 2; do train "tied triphones $pass"; done

# Mixture splitting
for components in 2 4; do
    echo "MU $components {*.state[2-4].mix}" | edit
    for pass in 1 2; do train "$components components $pass"; done
done

# Speaker-adaptive training
echo '~b "global" <MMFIDMASK> * <PARAMETERS> MIXBASE <NUMCLASSES> 1 <CLASS> 1 {*.state[2-4].mix[1-4]}' \
    >"$work/global"
printf 'HADAPT:%s\n' 'BASECLASS = global' 'SPLITTHRESH = 1000.0' 'BLOCKSIZE = "IntVec 3 13 13 13"' |
    tee "$work/mllr.cfg" >"$work/cmllr.cfg"
echo 'HADAPT:TRANSKIND = CMLLR' >>"$work/cmllr.cfg"
printf 'HADAPT:%s\n' 'ADAPTKIND = TREE' 'REGTREE = classes.tree' >>"$work/mllr.cfg"
transforms=$work/transforms
herest "CMLLR for SAT" -C "$work/cmllr.cfg" -K "$transforms" sat -u a
for pass in 1 2; do train "SAT $pass" -a -J "$transforms" sat -E "$transforms" sat; done

# A cascade: CMLLR, then MLLR with a regression tree
printf 'LS "%s"\nRC 8 "classes"\n' "$work/stats" | edit
mv "$work"/hmm/classes.{base,tree} "$work"
herest "CMLLR" -C "$work/cmllr.cfg" -a -J "$transforms" sat -K "$transforms" cmllr -u a
herest "MLLR tree" -C "$work/mllr.cfg" -a -J "$transforms" cmllr -E "$transforms" cmllr -K "$transforms" mllr -u a
herest "cascade" -C "$work/mllr.cfg" -a -J "$transforms" mllr -K "$transforms" unused -u a
