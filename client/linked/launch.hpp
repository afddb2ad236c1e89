// Starts the collector process of an app that links the client. That process runs this same library
// as a program, so an app has no other file to ship. It is no child that the app could wait for or
// hear of, and it is outside the app's session, so that a signal to the app's group spares it.
#pragma once

namespace tidemark::client {

// On success, the collector's name is set for connection.hpp. Returns 0, or an error as in errno.
// It never calls malloc, nor the app's fork handlers.
int launchCollector();

bool isCollectorProcess();

}  // namespace tidemark::client
