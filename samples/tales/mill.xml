<TEI xmlns="http://www.tei-c.org/ns/1.0" xml:lang="en">
  <teiHeader>
    <fileDesc>
      <titleStmt><title>The Mill at Harbury</title></titleStmt>
      <publicationStmt><p>A sample of clonetk.</p></publicationStmt>
      <sourceDesc><p>Model-written. The date is invented.</p></sourceDesc>
    </fileDesc>
    <profileDesc><creation><date when="1852"/></creation></profileDesc>
  </teiHeader>
  <text><body>
    <p>The miller was an old hand at bargains, and he never hurried one. He weighed the grain by
    hand, sack by sack, while the farmers waited in the yard.</p>
    <p>When the price was settled, the two men shook hands at the door. A bargain was not thought
    safe in that country until the parties had shaken hands upon it.</p>
    <p>His daughter sat at the window with her work in her hand. She knew that the winter was close
    at hand, and that there was little money in the house. At last she rose, and laid her hand
    gently on his arm.</p>
    <p>"We cannot live from hand to mouth for ever," she said.</p>
    <p>The old man took her hand in his own, and for a long time he made no answer. Then he held out
    his right hand for the candle, and went up to bed.</p>
  </body></text>
</TEI>
