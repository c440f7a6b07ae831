# The page that `tracer view` makes, in headless Chromium and Firefox.
# TEST_NAME=zoom picks some tests, and BROWSER=firefox one browser.

REAL_TRACES ?= ../shared/traces

.PHONY: test-viewer lint-viewer

test-viewer: build/sanitized/tracer
	TRACER=$(abspath $<) REAL_TRACES=$(abspath $(REAL_TRACES)) node tests/viewer/run.js

# Only Debian's own Node.js looks for Debian's modules unasked.
lint-viewer:
	tsc -p .
	NODE_PATH=/usr/share/nodejs:/usr/lib/nodejs eslint --format unix user/viewer/web tests/viewer
