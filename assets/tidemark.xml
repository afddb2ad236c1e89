<?xml version="1.0" encoding="UTF-8"?>
<mime-info xmlns="http://www.freedesktop.org/standards/shared-mime-info">
  <mime-type type="application/x-tidemark-capture">
    <comment>Tidemark capture</comment>
    <icon name="tidemark"/>
    <glob pattern="*.tide"/>
    <magic priority="50">
      <match type="string" offset="0" value="TIDEMARK"/>
    </magic>
  </mime-type>
</mime-info>
