<TEI xmlns="http://www.tei-c.org/ns/1.0" xml:lang="en">
  <teiHeader>
    <fileDesc>
      <titleStmt><title>The Bicycle</title></titleStmt>
      <publicationStmt><p>A sample of clonetk.</p></publicationStmt>
      <sourceDesc><p>Model-written. The date is invented.</p></sourceDesc>
    </fileDesc>
    <profileDesc><creation><date when="1898"/></creation></profileDesc>
  </teiHeader>
  <text><body>
    <p>My aunt bought a bicycle in her sixtieth year. The vicar thought it a scandal. The doctor, on
    the other hand, said that it would add ten years to her life.</p>
    <p>She practised in the lane behind the house, where the gardener could lend a hand at the
    corners. From time to time we heard a bell, a cry, and a long silence.</p>
    <p>In June she rode to the station and back without once getting off. The whole village came out
    to see her pass, and the children ran behind her as far as the bridge.</p>
    <p>Even the vicar gave way at last. He stopped her outside the church, shook her hand, and asked
    in a low voice what such a machine might cost.</p>
  </body></text>
</TEI>
