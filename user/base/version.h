#pragma once

#define TRACER_VERSION "0.1.0"
