// The public interface: one function per command, each with its options and its report.
// No function prints or exits. Bad input throws `biopsy::Error`.
#pragma once

#include "biopsy/audit.h"
#include "biopsy/bench.h"
#include "biopsy/blame.h"
#include "biopsy/capture.h"
#include "biopsy/check.h"
#include "biopsy/compare.h"
#include "biopsy/cost.h"
#include "biopsy/explode.h"
#include "biopsy/extract.h"
#include "biopsy/glow_scramble.h"
#include "biopsy/inspect.h"
#include "biopsy/mend.h"
#include "biopsy/reduce.h"
#include "biopsy/run.h"
#include "biopsy/scramble.h"
#include "biopsy/shader.h"
