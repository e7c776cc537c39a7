<TEI xmlns="http://www.tei-c.org/ns/1.0" xml:lang="en">
  <teiHeader>
    <fileDesc>
      <titleStmt><title>The Election</title></titleStmt>
      <publicationStmt><p>A sample of clonetk.</p></publicationStmt>
      <sourceDesc><p>Model-written. The date is invented.</p></sourceDesc>
    </fileDesc>
    <profileDesc><creation><date when="1873"/></creation></profileDesc>
  </teiHeader>
  <text><body>
    <p>The candidate shook hands with half the town before breakfast. By noon his right hand was so
    sore that he offered the left.</p>
    <p>His agent had the lists in his hand, and went through them from time to time. The shopkeepers
    were safe. The farmers, on the other hand, had promised nothing at all.</p>
    <p>"We shall have the upper hand by Thursday," said the agent, who was an old hand at
    elections.</p>
    <p>On Thursday the crowd got out of hand, and every window in the market square was broken. A
    constable held up his hand for silence, and lost his helmet. The votes were counted by hand in
    the cellar of the inn, with a bucket of water close at hand. At last the mayor came out, and
    read the figures to an empty street.</p>
  </body></text>
</TEI>
