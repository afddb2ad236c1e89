#include "server/cli/commands.hpp"
#include "server/host/run/stop_recording.hpp"

namespace tidemark::server {

void StopCommand::run() const {
    const protocol::Advert recording = stopRecording(pid);
    say("stopped recording " + recording.name + ", whose processes go on; saved " +
        recording.output + "; read it with 'tidemark report' or 'tidemark view'");
}

}  // namespace tidemark::server
