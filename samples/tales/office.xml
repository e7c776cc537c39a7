<TEI xmlns="http://www.tei-c.org/ns/1.0" xml:lang="en">
  <teiHeader>
    <fileDesc>
      <titleStmt><title>The Office</title></titleStmt>
      <publicationStmt><p>A sample of clonetk.</p></publicationStmt>
      <sourceDesc><p>Model-written. The date is invented.</p></sourceDesc>
    </fileDesc>
    <profileDesc><creation><date when="1893"/></creation></profileDesc>
  </teiHeader>
  <text><body>
    <p>Miss Reed had learned the timetable by heart in her first week. The other clerks copied every
    letter by hand, but she had brought a machine, and it made them uneasy.</p>
    <p>The senior partner disliked the noise. The junior partner, on the other hand, came in from
    time to time to watch the keys rise and fall.</p>
    <p>By the spring the accounts had got out of hand, and she was asked to put them in order. It
    took her nine evenings. She found the missing money at last in a column that had been added
    twice.</p>
    <p>Nobody thanked her, but the following Monday there was a new lamp on her desk. She moved it a
    little to the left, and went on with her work.</p>
  </body></text>
</TEI>
