from dbmine.cli import main

raise SystemExit(main())
