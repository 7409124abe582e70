# shellcheck shell=bash disable=SC2154 # root and with_plugin are set by the other libraries
# Sourced by the lint suite: clang-tidy over C and C++ files.

tidy_build=build/lint

configure_for_tidy() {
  configure "$tidy_build" -DCMAKE_EXPORT_COMPILE_COMMANDS=ON -DKILN_BUILD_FUZZERS=ON \
    "${with_plugin[@]}" -DKILN_GENERATOR="$root/scripts/kilngen" \
    -DCMAKE_DISABLE_PRECOMPILE_HEADERS=ON -DCMAKE_C_COMPILER_LAUNCHER= \
    -DCMAKE_CXX_COMPILER_LAUNCHER= --no-warn-unused-cli 2>&1 | sed '/^-- \|^Not searching/d'
}

# Over the files on standard input, one to a line.
clang_tidy() {
  xargs -r -d '\n' -n 1 -P "$(nproc)" clang-tidy-19 --quiet -p "$tidy_build" \
    --extra-arg=-fno-caret-diagnostics --extra-arg=-Wno-unknown-warning-option \
    --extra-arg=-isystem"$onnxruntime_include"
}

# tidy_together TEST...: the headers of GoogleTest and C++ cost twenty seconds in every file, so the
# tests are read as one, each in a namespace of its own.
tidy_together() {
  local joined=$tidy_build/all_tests.cc file number=0
  {
    # Ahead of the namespaces, with the conditions around them.
    for file in "$@"; do sed -n '/^namespace/q; /^#\(include\|if\|else\|endif\)/p' "$file"; done
    for file in "$@"; do
      printf 'namespace test_%d {\n#include "%s"\n}\n' $((number++)) "$root/$file"
    done
  } >"$joined"
  clang-tidy-19 --quiet --config-file=test/.clang-tidy "$joined" \
    --checks=-bugprone-suspicious-include,-readability-duplicate-include -- -std=c++20 -fopenmp \
    -DKILN_TEST_PTHREADPOOL -DKILN_TEST_DIR='""' -fno-caret-diagnostics \
    -I"$root"/{include,src,src/gen/include,test/helpers,test/amx_model,tools/kiln}
}

# tidy_job FILE: bench/peers is a project of its own. A peer's job needs that peer's headers, which
# are too large to fetch for the lint alone.
tidy_job() {
  local -A needs=([onednn.cc]=build/onednn/include/dnnl.hpp [xnnpack.cc]=/usr/include/xnnpack.h
    [opencv.cc]=/usr/include/opencv4/opencv2/dnn.hpp)
  if [[ ! -f ${needs[${1##*/}]-$1} ]]; then
    echo "clang-tidy: NOT CHECKED: $1, until scripts/bench peers has installed that peer"
    return
  fi
  clang-tidy-19 --quiet --checks='-clang-analyzer-*' "$1" -- -std=c++20 -DKILN_COMPILER='""' \
    -fno-caret-diagnostics -isystem{build/onednn/include,/usr/include/opencv4} \
    -I"$root"/{include,src/gen/include,examples/classify}
}

# tidy_outsider FILE: the sources of projects that are built against Kiln, not with it.
tidy_outsider() {
  local family=test/packaging/with_features/templates generated=$tidy_build/tally
  [[ $1 != "$family"/* ]] ||
    scripts/kilngen generate --module=tally --templates="$family" --output="$generated" >/dev/null
  clang-tidy-19 --quiet "$1" -- -std=c11 -DKILN_PLUGIN='""' -fno-caret-diagnostics \
    -isystem"$onnxruntime_include" -isystem"$generated/include" -I"$root"/{include,src,src/gen/include}
}

# tidy FILE...: headers are checked through the sources that include them.
tidy() {
  local file sources=() tests=() status=0 log=$tidy_build/all_tests.log
  configure_for_tidy || return
  for file in "$@"; do
    case $file in
      *.h) ;;
      bench/peers/*) tidy_job "$file" || status=1 ;;
      bench/sweep/* | examples/onnxruntime/* | test/packaging/*) tidy_outsider "$file" || status=1 ;;
      test/*.cc) tests+=("$file") ;;
      *) sources+=("$file") ;;
    esac
  done
  if ((${#tests[@]})) && ! tidy_together "${tests[@]}" >"$log" 2>&1; then
    if grep -q clang-diagnostic-error "$log"; then
      echo "clang-tidy: the tests do not compile as one file (see $log), so each is read alone"
      sources+=("${tests[@]}")
    else
      cat "$log"
      status=1
    fi
  fi
  ((${#sources[@]} == 0)) || printf '%s\n' "${sources[@]}" | clang_tidy || status=1
  return "$status"
}
