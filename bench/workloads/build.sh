#!/bin/sh
# A build of so many short processes, of which one in fifty is Node: build.sh COUNT NODE [FLAG]...
count=$1
shift
step=0
while [ "$step" -lt "$count" ]; do
    case $((step % 50)) in
    0) "$@" -e 'require("fs").readFileSync("step.txt", { flag: "a+" })' ;;
    *[13579]) cp "$0" step.txt ;;
    *) sed s/step/stage/ step.txt >stage.txt ;;
    esac
    step=$((step + 1))
done
