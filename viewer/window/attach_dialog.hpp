// Lets the user choose a running process, and starts `tidemark attach` on it.
#pragma once

#include <QWidget>

#include "viewer/state/attachment.hpp"

namespace tidemark::viewer {

using Attached = std::function<void(const protocol::Advert&, std::unique_ptr<Attachment>)>;

// `program` is the `tidemark` command. `attached` is called once the process can be viewed; a
// refusal gets a dialog instead.
void askProcessToAttach(QWidget* parent, const QString& program, const Attached& attached);

}  // namespace tidemark::viewer
