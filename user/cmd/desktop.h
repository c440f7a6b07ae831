/* Showing a page in the user's browser. */
#pragma once

/* Does nothing where there is no desktop. A failure is only told, since the page is there. */
void desktop_open_page(const char *path);
