#pragma once

#include <CLI/App.hpp>
#include <CLI/Formatter.hpp>

namespace tidemark::server {

// Two plain columns, without CLI11's marks. Man pages and completion are made from this text.
class HelpFormatter : public CLI::Formatter {
public:
    HelpFormatter() {
        column_width(24);
        label("Positionals", "Arguments");
        label("SUBCOMMAND", "COMMAND");
    }

    // The last blank keeps two between the columns.
    std::string make_option_opts(const CLI::Option* option) const override {
        return option->get_type_size() == 0 ? " " : " " + option->get_type_name() + " ";
    }

    std::string make_option_desc(const CLI::Option* option) const override {
        const std::string& variable = option->get_envname();
        return option->get_description() +
               (option->get_required() && option->nonpositional() ? " (required)" : "") +
               (variable.empty() ? "" : " (or $" + variable + ")");
    }
};

}  // namespace tidemark::server
