# shellcheck shell=bash
# What the manual's commands take for granted.

# A check that fails has still worked.
tidemark() {
    command tidemark "$@" || { (($? == 1)) && [[ $1 == check ]]; }
}

# Starts an app that waits for a viewer, and prints its address.
waiting_app() {
    TIDEMARK_WAIT=1 ./app >/dev/null &
    until command tidemark list 2>/dev/null | awk -v pid=$! '$1 == pid { print $3 }' | grep .; do
        sleep 0.02
    done
}
