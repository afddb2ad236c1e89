tidemark_add_test(protocol_test
    SOURCES framing_test.cpp ledger_test.cpp memory_codec_test.cpp
    LIBRARIES tidemark_protocol)
