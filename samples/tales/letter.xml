<TEI xmlns="http://www.tei-c.org/ns/1.0" xml:lang="en">
  <teiHeader>
    <fileDesc>
      <titleStmt><title>The Letter</title></titleStmt>
      <publicationStmt><p>A sample of clonetk.</p></publicationStmt>
      <sourceDesc><p>Model-written. The date is invented.</p></sourceDesc>
    </fileDesc>
    <profileDesc><creation><date when="1857"/></creation></profileDesc>
  </teiHeader>
  <text><body>
    <p>The letter came on a wet morning, when no help was at hand. Mrs. Vane turned it over with a
    trembling hand before she broke the seal.</p>
    <p>Her brother wrote that he was coming home at last. She had not seen him for eleven years, and
    she knew the last page by heart before noon.</p>
    <p>He came on the Friday, with his hat in his hand. She held out her hand, and he shook it as if
    she had been a stranger. Then the neighbours came in, and he shook hands with every one of them
    in turn.</p>
    <p>Late that evening he laid his hand upon her shoulder. The hour of explanation was at hand,
    and both of them knew it. She took his hand, and they walked hand in hand to the garden
    gate.</p>
  </body></text>
</TEI>
